"""Vega for the page, from the same copy that draws the images."""

import gzip

import vl_convert


def vega_bundle() -> bytes:
    """A gzipped script that defines `vegaEmbed`."""
    return gzip.compress(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed").encode(), 6, mtime=0)
