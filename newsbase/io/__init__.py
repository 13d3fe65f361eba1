"""Reading and writing: paths and URIs, tables in any format, and saved folders."""
