"""A stand-in for Kubeflow's API. It holds each request to the generated models and protobufs of v2beta1."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from google.protobuf.json_format import ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig, PipelineSpec, PlatformSpec
from kfp_server_api import V2beta1Experiment, V2beta1Run

GRPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 503: 14}


def status(code, message):
    return code, {"code": GRPC_CODES[code], "message": message, "details": []}


class Api(HTTPServer):
    login = None  # the header that a multi-user server wants, as (name, value)
    login_page = False  # whether a stranger gets a page, as from Dex, or a 401

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.experiments, self.runs = [], []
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
        executors = ParseDict(spec["deploymentSpec"], PipelineDeploymentConfig()).executors
        pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        ParseDict(platform, PlatformSpec())
        for component in ParseDict(spec, PipelineSpec()).components.values():
            if not component.HasField("dag"):
                assert component.executor_label in executors
                ParseDict(pods[component.executor_label], KubernetesExecutorConfig())
        self.runs.append(body)
        return 200, {"run_id": f"r{len(self.runs)}", "display_name": body["display_name"], "state": "PENDING"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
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
def serve(certificate=None):
    with Api() as api:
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
