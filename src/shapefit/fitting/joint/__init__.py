"""One least-squares fit of many groups that have some fields in common.

Given the shared fields, each group is an ordinary fit with those fixed. So Levenberg–Marquardt
moves the shared fields alone, on normal equations from which each group's own parameters are
eliminated (variable projection: Golub and Pereyra, 1973). The time is linear in the groups.
"""
