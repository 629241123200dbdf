"""Tests candidates together, fences them and delivers them."""
