"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import secrets
import subprocess
from contextlib import suppress

import s3fs
from botocore.exceptions import BotoCoreError

from tests.support.server import eventually, free_port

KEY, SECRET = "test-access-key", "test-secret-key"


class Seaweed:
    def __init__(self, folder):
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 200,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": folder / "s3",
            "filer.localSocket": folder / "filer",
        }
        self.log_file = folder / "log"
        with self.log_file.open("w") as log:
            command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        #: With these, no client looks for credentials or a server anywhere else.
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        self.files = s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
        )

    def new_bucket(self):
        name = f"test-{secrets.token_hex(6)}"

        def made():
            assert self.process.poll() is None, self.log_file.read_text()
            with suppress(OSError, BotoCoreError):
                self.files.makedirs(name, exist_ok=True)
                self.files.pipe_file(f"{name}/ready", b"yes")
                return name

        return eventually(made)

    def stop(self):
        self.process.kill()
        self.process.wait()
