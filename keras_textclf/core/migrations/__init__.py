"""Bringing files of earlier format versions up to date as they load. Nothing else knows them."""
