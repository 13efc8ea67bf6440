"""`python -m nextpoint`."""

from nextpoint.cli import main

if __name__ == "__main__":
    main()
