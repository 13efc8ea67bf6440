"""`python -m nextpoint_client`."""

from nextpoint_client.cli import main

if __name__ == "__main__":
    main()
