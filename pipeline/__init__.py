"""The cxrforge library: chest radiographs in, benchmark tables out. Never imports Prefect."""

__version__ = "0.1.0"
