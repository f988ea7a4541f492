"""Serves a folder on loopback. ?delay=MS holds the answer back, and ?name=FILE makes it a download."""
import functools
import http.server
import sys
import time
import urllib.parse


class Handler(http.server.SimpleHTTPRequestHandler):
    extensions_map = {".html": "text/html; charset=utf-8"}

    def end_headers(self):
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        time.sleep(int(query.get("delay", 0)) / 1000)
        if "name" in query:
            self.send_header("Content-Disposition", f'attachment; filename="{query["name"]}"')
        if "policy" in query:
            self.send_header("Content-Security-Policy", query["policy"])
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


handler = functools.partial(Handler, directory=sys.argv[1])
http.server.ThreadingHTTPServer(("127.0.0.1", 8000), handler).serve_forever()
