"""Speed beside the peers, and how often fits are right. Run `make bench`."""
