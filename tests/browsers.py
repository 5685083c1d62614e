"""A minimal WebDriver BiDi client, which drives both Chromium and Firefox."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

from websockets.sync.client import connect

KEYS = {
    **{"Tab": "\ue004", "Enter": "\ue007", "Shift": "\ue008", "Control": "\ue009", "Space": " "},
    **{"End": "\ue010", "Home": "\ue011", "Left": "\ue012", "Right": "\ue014"},
    **{"Up": "\ue013", "Down": "\ue015"},
}
FIREFOX = shutil.which("firefox-esr") or "firefox"
# Disabling DNS prevents external requests, and fewer processes shorten the startup.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "ui.prefersReducedMotion": 1,
}


@contextmanager
def launch_browser(name, profile_directory):
    """Start the headless browser ``name`` and yield its ``Tab``."""
    if name == "firefox":
        lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in FIREFOX_PREFERENCES.items())
        (profile_directory / "user.js").write_text("".join(lines))
        command = [
            FIREFOX,
            "--headless",
            "--profile",
            profile_directory,
            "--remote-debugging-port=0",
        ]
        capabilities = {}
    else:
        sandbox_flags = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = ["chromedriver", "--port=0"]
        options = {
            "binary": shutil.which("chromium"),
            "args": ["--headless", "--disable-gpu", *sandbox_flags],
        }
        capabilities = {"goog:chromeOptions": options}
    log_path = profile_directory / "log.txt"
    with log_path.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            url = f"ws://127.0.0.1:{_wait_for_port(process, log_path)}/session"
            with connect(url, max_size=None, proxy=None, ping_interval=None) as socket:
                tab = Tab(socket, capabilities)
                try:
                    yield tab
                finally:
                    tab.send_command("browser.close")
        finally:
            process.terminate()


def _wait_for_port(process, log_path):
    for _ in range(1200):
        if match := re.search(
            r"(?:ws://127.0.0.1:|successfully on port )(\d+)\D", log_path.read_text()
        ):
            return match[1]
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
    raise RuntimeError(f"the browser did not start: {log_path.read_text()}")


def _locate_point(box, fraction):
    """Return the point at ``fraction`` of the width of ``box``, and at half its height."""
    x, y = box["x"] + fraction * box["width"], box["y"] + box["height"] / 2
    return {"x": round(x), "y": round(y)}


class Tab:
    """A browser tab. ``errors`` collects script errors and Content Security Policy violations."""

    def __init__(self, socket, capabilities):
        self._socket, self._command_ids, self.errors = socket, count(1), []
        self.send_command("session.new", capabilities={"alwaysMatch": capabilities})
        self.send_command("session.subscribe", events=["log.entryAdded"])
        self._context = self.send_command("browsingContext.create", type="tab")["context"]
        log_violation = "(event) => console.error(`blocked: ${event.blockedURI}`)"
        preload_script = f"() => addEventListener('securitypolicyviolation', {log_violation})"
        self.send_command("script.addPreloadScript", functionDeclaration=preload_script)

    def send_command(self, method, **parameters):
        command_id = next(self._command_ids)
        self._socket.send(json.dumps({"id": command_id, "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv(timeout=90))).get("id") != command_id:
            if reply.get("params", {}).get("level") == "error":
                self.errors.append((reply["params"]["text"], reply["params"].get("stackTrace")))
        assert reply["type"] == "success", reply
        return reply["result"]

    def send_context_command(self, method, **parameters):
        return self.send_command(method, context=self._context, **parameters)

    def open(self, path, *, width=1240, height=900):
        self.send_context_command("browsingContext.navigate", url="about:blank", wait="complete")
        self.send_context_command(
            "browsingContext.setViewport", viewport={"width": width, "height": height}
        )
        self.send_context_command("browsingContext.navigate", url=path.as_uri(), wait="complete")
        self.wait_until("!$('main').ariaBusy")
        return self

    def navigate_to_fragment(self, fragment):
        """Change the URL's fragment without a reload, and wait until the page has handled it."""
        self.evaluate(f"""new Promise((resolve) => {{
            addEventListener("hashchange", () => resolve(), {{ once: true }});
            location.hash = {fragment!r};
        }})""")

    def reload(self):
        self.send_context_command("browsingContext.reload", wait="complete")
        self.wait_until("!$('main').ariaBusy")

    def evaluate(self, expression):
        """Evaluate ``expression``, in which ``$`` and ``$$`` select one and all elements."""
        script = f"""(async ($, $$) => JSON.stringify(await ({expression}) ?? null))(
            (s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)])"""
        target = {"context": self._context}
        reply = self.send_command(
            "script.evaluate", expression=script, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", (reply["exceptionDetails"]["text"], self.errors)
        return json.loads(reply["result"]["value"])

    def wait_until(self, condition):
        for _ in range(3000):
            if self.evaluate(f"({condition}) || new Promise((resolve) => setTimeout(resolve, 10))"):
                return
            assert not self.errors
        raise TimeoutError(condition)

    def get_texts(self, selector):
        return self.evaluate(f"$$({selector!r}).map((element) => element.textContent)")

    def get_text(self, selector):
        return self.get_texts(selector)[0]

    def press_keys(self, *chords):
        """Press each key, or chord such as ``Shift+m``, in turn."""
        actions = []
        for chord in chords:
            keys = [KEYS.get(key, key) for key in re.split(r"\+(?=.)", chord)]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._perform_actions({"type": "key", "id": "keyboard", "actions": actions})

    def fill_input(self, selector, value):
        self.evaluate(f"[$({selector!r}).focus(), $({selector!r}).select()]")
        self.press_keys(*value, "Enter")

    def click(self, selector, *fractions, pointer="mouse"):
        """Press at the first of ``fractions`` of the element's width, and drag through the rest."""
        self.evaluate(f"$({selector!r}).scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"$({selector!r}).getBoundingClientRect()")
        self._drag_pointer([_locate_point(box, x) for x in fractions or [0.5]], pointer)

    def drag(self, source_selector, target_selector):
        """Drag the mouse from the center of one element to the center of another."""
        selectors = (source_selector, target_selector)
        boxes = [self.evaluate(f"$({item!r}).getBoundingClientRect()") for item in selectors]
        self._drag_pointer([_locate_point(box, 0.5) for box in boxes], "mouse")

    def _drag_pointer(self, points, pointer):
        first_move, *drag_moves = ({"type": "pointerMove", **point} for point in points)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        device = {"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}}
        self._perform_actions({**device, "actions": [first_move, down, *drag_moves, up]})

    def _perform_actions(self, source):
        self.send_context_command("input.performActions", actions=[source])
