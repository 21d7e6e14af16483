"""A stand-in for Kubeflow's API. It holds each request to the generated models and a release's schemas."""

import json
import ssl
import threading
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import schemas
import yaml
from kfp_server_api import V2beta1Experiment, V2beta1RecurringRun, V2beta1Run

GRPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 503: 14}


def status(code, message):
    return code, {"code": GRPC_CODES[code], "message": message, "details": []}


class Api(HTTPServer):
    login = None  # the header that a multi-user server wants, as (name, value)
    login_page = False  # whether a stranger gets a page, as from Dex, or a 401

    def __init__(self, release):
        super().__init__(("127.0.0.1", 0), Handler)
        self.release, self.experiments, self.runs = release, [], []
        self.pipelines, self.versions, self.schedules = [], [], []
        self.progress = [{"state": "SUCCEEDED"}]  # what each look at the run finds: fields, or an HTTP status

    def answer(self, method, path, query, body):
        namespace = body.get("namespace") or query.get("namespace", [None])[0]
        match method, path.split("/")[1:]:
            case _, ["pipeline", "apis", "v2beta1", "experiments"] if self.login and namespace != "team":
                return status(403, f"User is not authorized to access namespace {namespace}")
            case "GET", ["pipeline", "apis", "v2beta1", "healthz"]:
                return 200, {"multi_user": bool(self.login)}
            case "GET", ["pipeline", "apis", "v2beta1", "experiments"]:
                name = json.loads(query["filter"][0])["predicates"][0]["stringValue"]
                return 200, {
                    "experiments": [each for each in self.experiments if each["display_name"] == name]
                }
            case "POST", ["pipeline", "apis", "v2beta1", "experiments"]:
                assert set(body) <= set(V2beta1Experiment.attribute_map.values())
                self.experiments.append(body | {"experiment_id": f"e{len(self.experiments)}"})
                return 200, self.experiments[-1]
            case "POST", ["pipeline", "apis", "v2beta1", "runs"]:
                return self.create_run(body)
            case "GET", ["pipeline", "apis", "v2beta1", "pipelines"]:
                return 200, {"pipelines": self.pipelines} if self.pipelines else {}
            case "GET", ["pipeline", "apis", "v2beta1", "pipelines", _, "versions"]:
                return 200, {"pipeline_versions": self.versions}
            case "POST", ["pipeline", "apis", "v2beta1", "pipelines", "upload" | "upload_version" as kind]:
                if schemas.fault(self.release, *yaml.safe_load_all(body["uploadfile"])):
                    return status(400, "unknown template format")
                if kind == "upload":
                    self.pipelines.append({"pipeline_id": "p1", "display_name": query["name"][0]})
                self.versions.append(
                    {"pipeline_id": "p1", "pipeline_version_id": f"v{len(self.versions) + 1}"}
                )
                return 200, self.pipelines[0] if kind == "upload" else self.versions[-1]
            case "POST", ["pipeline", "apis", "v2beta1", "recurringruns"]:
                assert set(body) <= set(V2beta1RecurringRun.attribute_map.values())
                assert body["pipeline_version_reference"] in self.versions
                self.schedules.append(body)
                return 200, {"recurring_run_id": f"s{len(self.schedules)}"}
            case "GET", ["pipeline", "apis", "v2beta1", "runs", run]:
                found = self.progress.pop(0)
                return status(found, "no") if isinstance(found, int) else (200, {"run_id": run} | found)
        return status(404, "Not Found")

    def create_run(self, body):
        assert set(body) <= set(V2beta1Run.attribute_map.values())
        if body["experiment_id"] not in [each["experiment_id"] for each in self.experiments]:
            return status(404, "Experiment not found")
        if body.get("service_account") == "unknown":
            return status(400, "Service account unknown is not allowed")
        spec, platform = body["pipeline_spec"]["pipeline_spec"], body["pipeline_spec"]["platform_spec"]
        if schemas.fault(self.release, spec, platform):
            return status(400, "unknown template format")
        assert set(body["runtime_config"]["parameters"]) <= set(
            spec["root"]["inputDefinitions"]["parameters"]
        )
        self.runs.append(body)
        return 200, {"run_id": f"r{len(self.runs)}", "display_name": body["display_name"], "state": "PENDING"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api, url = self.server, urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get_content_maintype() == "multipart":
            (file,) = message_from_bytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + data
            ).get_payload()
            body = {"uploadfile": file.get_payload(decode=True)}
        else:
            body = json.loads(data or "{}")
        if api.login and self.headers.get(api.login[0]) != api.login[1]:
            code, reply = (200, "<html>Log in</html>") if api.login_page else status(401, "Unauthenticated")
        else:
            code, reply = api.answer(self.command, url.path, parse_qs(url.query), body)
        self.send_response(code)
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serve(release, certificate=None):
    with Api(release) as api:
        api.url = f"{'https' if certificate else 'http'}://127.0.0.1:{api.server_port}/pipeline"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            api.socket = context.wrap_socket(api.socket, server_side=True)
        threading.Thread(target=api.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield api
        finally:
            api.shutdown()
