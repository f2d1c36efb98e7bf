"""fakeredis on a loopback port, for a machine that has no Redis. Takes the port as its argument."""

import sys

from fakeredis import TcpFakeServer


class Server(TcpFakeServer):
    request_queue_size = 1024  # The default of 5 drops connections when a worker starts.


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1]))).serve_forever()
