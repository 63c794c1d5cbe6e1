"""A TCP relay on loopback that injects faults."""

import contextlib
import itertools
import socket
import threading
import time

from harness.net import HOST, free_port


class Relay:
    """Relays `port` to the `targets` ports, in turn. Its attributes may be changed while it runs.

    `delay`: seconds for which each read from a target is held back.
    `refuse`: new connections are closed at once.
    `preamble(client_address)`: bytes that a target gets first, such as a PROXY protocol header.
    `on_data(link, upstream, data)`: sees each read, may block, and returns what to forward.
    `links`: every connection so far.
    """

    def __init__(self, *targets, port=None):
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.url = f"pulsar://{self.address}"
        self.delay = 0
        self.refuse = False
        self.preamble = None
        self.on_data = None
        self.links = []
        self._targets = itertools.cycle(targets)
        self._linking = threading.Lock()
        self._flowing = {True: threading.Event(), False: threading.Event()}
        self.resume()
        self._listener = socket.create_server((HOST, self.port), backlog=512)
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def pause(self, *, requests=True, replies=True):
        """Stops forwarding, and so reading, in these directions. Nothing is lost."""
        for upstream, paused in ((True, requests), (False, replies)):
            if paused:
                self._flowing[upstream].clear()

    def resume(self):
        for flowing in self._flowing.values():
            flowing.set()

    def cut(self):
        """Closes every open connection, even one that is still being set up."""
        with self._linking:
            for link in self.links:
                link.cut()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self.resume()

    def _accept(self):
        while True:
            try:
                client, address = self._listener.accept()
            except OSError:
                return
            with self._linking:
                try:
                    if self.refuse:
                        raise ConnectionRefusedError
                    link = Link(client, next(self._targets))
                    if self.preamble:
                        link.server.sendall(self.preamble(address))
                except OSError:
                    client.close()
                    continue
                self.links.append(link)
            threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link):
        replies = threading.Thread(target=self._pump, args=(link, False), daemon=True)
        replies.start()
        self._pump(link, True)
        replies.join()
        link.client.close()
        link.server.close()

    def _pump(self, link, upstream):
        source, sink = (link.client, link.server) if upstream else (link.server, link.client)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                self._flowing[upstream].wait()
                if self.delay and not upstream:
                    time.sleep(self.delay)
                sink.sendall(self.on_data(link, upstream, data) if self.on_data else data)
        link.cut()


class Link:
    """One relayed connection: the sockets `client` and `server`, and the `target` port."""

    def __init__(self, client, target):
        self.client, self.target = client, target
        self.server = socket.create_connection((HOST, target))
        self.open = True
        for end in (self.client, self.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self):
        self.open = False
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
