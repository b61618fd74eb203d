"""A real nginx on loopback, with deploy/nginx.conf and a self-signed certificate."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.installation import CHECKOUT, eventually
from tests.support.programs import find_program
from tests.support.receivers import free_port

HOST = "127.0.0.1"


class Nginx:
    def __init__(self, folder):
        self._program = find_program("nginx", "/usr/sbin", CHECKOUT / ".cache/nginx/usr/sbin")
        self._folder = folder
        self.port, self.plain_port = free_port(), free_port()
        self.url = f"https://{HOST}:{self.port}"
        self.certificate = str(folder / "fullchain.pem")
        self.log = folder / "notifyhub.log"

    @contextmanager
    def before(self, hub):
        self._make_certificate()
        (self._folder / "nginx.conf").write_text(self._around(self._site(hub)))
        with subprocess.Popen(
            [self._program, "-e", "stderr", "-p", self._folder, "-c", "nginx.conf"]
        ) as process:
            try:
                eventually(lambda: process.poll() is not None or self._listens())
                assert process.poll() is None, "nginx did not start. Its standard error says why."
                yield
            finally:
                process.kill()

    def _make_certificate(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=notifyhub"
        files = f"-addext subjectAltName=IP:{HOST} -keyout privkey.pem -out fullchain.pem"
        command = [find_program("openssl"), *request.split(), *files.split()]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)

    def _site(self, hub):
        site = (CHECKOUT / "deploy/nginx.conf").read_text()
        for written, real in {
            "127.0.0.1:8000": f"127.0.0.1:{hub.port}",
            "listen 80;": f"listen {HOST}:{self.plain_port};",
            "listen 443 ": f"listen {HOST}:{self.port} ",
            "/etc/ssl/notifyhub": self._folder,
            "/var/log/nginx": self._folder,
        }.items():
            assert written in site
            site = site.replace(written, str(real))
        return site

    @staticmethod
    def _around(site):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        return f"{main} http {{ access_log off; {folders}\n{site} }}"

    def _listens(self):
        with socket.socket() as caller:
            return caller.connect_ex((HOST, self.port)) == 0
