"""Serve fakesnow on the given loopback port."""

import sys

import uvicorn
from fakesnow import transforms
from fakesnow.server import app, shared_fs

# fakesnow sums every column as floats, where Snowflake's SUM of a NUMBER is exact.
transforms.numeric_agg_implicit_cast = lambda expression: expression
shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false")
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=False)
