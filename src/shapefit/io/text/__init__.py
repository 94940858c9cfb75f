"""Tables of text, as people and programs save them.

`blocks` decodes the file, `dialect` splits its lines into cells, `layout` finds the table among
them, and `rows` turns each row into a point or says why not. `tables` joins these steps.
"""
