"""Searching the web and reading its pages, for the tools `web_search` and `read_page`."""
