"""Networks, rotation representations and losses."""
