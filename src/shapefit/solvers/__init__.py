"""Compiled numerics that know no shape and no verb."""
