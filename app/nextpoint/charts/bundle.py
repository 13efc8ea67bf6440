"""Vega for the page, from the same copy that draws the images."""

import gzip

import vl_convert

from nextpoint.charts.memory import check_address_space


def vega_bundle() -> bytes:
    """A gzipped script that defines `vegaEmbed`."""
    check_address_space()
    return gzip.compress(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed").encode(), 6, mtime=0)
