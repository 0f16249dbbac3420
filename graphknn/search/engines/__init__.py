"""The engines. Each has `search(queries, k, job)`, which returns distances and rows, nearest first.

Equal distances go to the earlier row. With None for the queries, each reference row gets its nearest other rows.
"""
