"""Map the columns of a TextTable to fields.

exports.toml declares the layouts that are recognized by their headings. For other inputs, columns.py combines
the name patterns in fields.py with the cell predicates in cells.py. wide_format.py and baskets.py handle
inputs with several events per row. plans.py renders the mapping as SQL.
"""
