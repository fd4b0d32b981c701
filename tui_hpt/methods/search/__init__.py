"""Asynchronous halving with a model-based sampler."""

from tui_hpt.methods.search.method import Search

METHOD = Search
