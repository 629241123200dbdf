"""The web page: its files, and the server on loopback that hands them out."""
