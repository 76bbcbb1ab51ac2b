"""Runs cells in a real Jupyter kernel."""

import contextlib
import json
import re
from dataclasses import dataclass, field

import api
from jupyter_client.manager import KernelManager


@dataclass
class Cell:
    """What a notebook would have after running one."""

    label: str = ""
    status: str = ""
    value: str = None
    text: str = ""  # of both streams
    traceback: str = ""
    displays: list = field(default_factory=list)


class Kernel:
    def __init__(self, manager, client):
        self.manager = manager
        self.client = client
        self.pid = manager.provisioner.pid

    def run(self, code, interrupt_at=None, **options):
        cell = Cell()

        def take(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "execute_result":
                cell.value = content["data"]["text/plain"]
            elif kind == "display_data":
                cell.displays.append(content["data"])
            elif kind == "error":
                cell.traceback += re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            elif kind == "stream":
                cell.text += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self.manager.interrupt_kernel()

        reply = self.client.execute_interactive(
            code, output_hook=take, timeout=120, stop_on_error=False, **options
        )["content"]
        cell.status, cell.label = reply["status"], f"In [{reply['execution_count']}]"
        return cell

    def value(self, expression):
        cell = self.run(f"print(json.dumps({expression}))", store_history=False)
        assert cell.status == "ok", cell.traceback
        return json.loads(cell.text)


@contextlib.contextmanager
def started(folder):
    manager = KernelManager(transport="ipc", ip=str(folder / "k"))
    manager.connection_file = str(folder / "kernel.json")
    manager.start_kernel(cwd=folder, env={**api.ENVIRONMENT, "IPYTHONDIR": str(folder)})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
