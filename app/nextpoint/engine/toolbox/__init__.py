"""The surrogates and acquisitions that an experiment may choose."""
