"""Conditions on a table's own columns, as --where and --clicked state them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from newsbase.errors import InputError
from newsbase.io.tables.base import Table, scan
from newsbase.io.tables.layout import locate
from newsbase.io.tables.rows import ANY
from newsbase.io.tables.values import texts

Stated = Mapping[str, list[str]]


def has_column(tables: Sequence[Table], name: str) -> bool:
    return any(locate(name, table.header.all_names) for table in tables)


def with_columns(table: Table, names: Mapping[str, str], option: str) -> Table:
    """Return the table with further columns. `names` has its name for each of our new names."""
    fields = dict(table.header.fields)
    for ours, name in names.items():
        if not (found := locate(name, table.header.all_names)):
            listed = ", ".join(table.header.all_names[:40])
            raise InputError(f"{table.file} has no column '{name}' for {option}; it has: {listed}.")
        fields[ours] = found
    return table.changed(fields=fields)


def with_stated(tables: Sequence[Table], stated: Stated, option: str) -> tuple[list[Table], Stated]:
    """Return the tables with the columns of the conditions, and the conditions by our names.

    Conditions that no row meets are refused, since they are nearly always misspelt.
    """
    names = {f"{option} {name}": name for name in stated}
    tables = [with_columns(table, names, option) for table in tables]
    conditions = {ours: stated[name] for ours, name in names.items()}
    seen = {name: Counter[str]() for name in stated}
    for rows in scan(tables):
        if rows.meet(conditions).any():
            return tables, conditions
        for ours, name in names.items():
            if len(seen[name]) < 1000:
                seen[name].update(texts(rows.columns[ours]).to_pylist())
    if not any(seen.values()):  # there are no rows at all
        return tables, conditions
    wanted = " and ".join(f"{name}={','.join(values)}" for name, values in stated.items())
    found = "; ".join(
        f"'{name}' has " + ", ".join(repr(value[:40]) for value, _ in counts.most_common(8))
        for name, counts in seen.items()
    )
    raise InputError(f"No row of {tables[0].file} meets {option} {wanted}. {found}.")


def filtered(tables: Sequence[Table], where: Stated) -> list[Table]:
    """Return the tables with only the rows that meet the conditions."""
    if not where:
        return list(tables)
    tables, conditions = with_stated(tables, where, "--where")
    return [table.changed(conditions=conditions) for table in tables]


def check_nested_fields(tables: Sequence[Table]) -> None:
    """Refuse a dotted name that leads to no value in any row."""
    unseen = {ours: f for table in tables for ours, f in table.header.fields.items() if f.path}
    for rows in scan(tables) if unseen else ():
        for ours in [name for name in unseen if name in rows and rows.has_any(name, [ANY]).any()]:
            del unseen[ours]
        if not unseen:
            return
    for column, path in unseen.values():
        raise InputError(
            f"No row of {tables[0].file} has a field '{'.'.join(path)}' in '{column}'."
        )
