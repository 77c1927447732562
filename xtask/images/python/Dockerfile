FROM berth-example/base
COPY rootfs /
# The packages hold no bytecode. Importing what the example uses caches it once, here, instead of
# in every container.
RUN ln -s /usr/bin/python3 /usr/local/bin/python \
 && python3 -c 'import argparse, dataclasses, encodings.idna, hmac, http.server, json, pathlib, psycopg2.extras, redis, sqlite3, subprocess, urllib.request, yaml'
CMD ["python3"]
