"""Notebook execution, HTML rendering and the manifest. Knows no statistics."""
