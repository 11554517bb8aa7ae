"""Serve fakesnow on the given loopback port."""

import sys

import uvicorn
from fakesnow import transforms
from fakesnow.server import app, shared_fs
from starlette.responses import JSONResponse


def catalog(request):
    """Each table and view, with its columns as SHOW COLUMNS describes them."""
    database, views = shared_fs.duck_conn.cursor(), "_fs_global._fs_information_schema"
    listed = database.execute(
        "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables"
        " WHERE NOT starts_with(table_schema, '_fs_') AND table_schema <> 'main'"
    ).fetchall()
    objects = {}
    for *path, kind in listed:
        name = ".".join('"' + part.replace('"', '""') + '"' for part in path)
        kind = kind.removeprefix("BASE ")
        rows = (
            None
            if kind == "VIEW"
            else database.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0]
        )
        objects[*path] = {"path": path, "kind": kind, "rows": rows, "columns": []}
    columns = "database_name, schema_name, table_name, column_name, data_type"
    for row in database.execute(f"SELECT {columns} FROM {views}._fs_show_columns").fetchall():
        if row[:3] in objects:
            objects[row[:3]]["columns"].append(row[3:])
    return JSONResponse(list(objects.values()))


app.add_route("/catalog", catalog)
# fakesnow sums every column as floats, where Snowflake's SUM of a NUMBER is exact.
transforms.numeric_agg_implicit_cast = lambda expression: expression
shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false")
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=False)
