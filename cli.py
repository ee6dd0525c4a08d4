"""Run the segcrf command from a checkout: ``python cli.py segment photo.jpg``."""

from segcrf.cli.app import main

if __name__ == "__main__":
    main()
