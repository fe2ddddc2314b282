"""The study on a table of the user's: what the ``your_data`` notebook calls."""
