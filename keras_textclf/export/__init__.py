"""Writing exports, and checking them before they are kept."""
