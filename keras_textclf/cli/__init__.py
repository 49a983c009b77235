"""The textclf command: argument parsing and printing."""
