"""`POST /v1/score` on FastAPI, under uvicorn with uvloop and httptools. It scores in the event loop, with no thread."""

import argparse

import uvicorn
from fastapi import FastAPI, Request, Response

from tests.benchmarks.peers.model import Model, add_model_options
from tests.benchmarks.peers.reading import orjson, read_json, settle


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    model, app = Model(options.model, options.forests), FastAPI()

    @app.post("/v1/score")
    async def score(request: Request):
        ids, matrix = read_json(model, (await request.body()).rstrip().split(b"\n"))
        scores = [
            {"run": run, "game_id": game, "gamestate_id": state, "turn": turn, "win_probability": probability}
            for (run, game, state, turn), probability in zip(ids, model.predict(matrix), strict=True)
        ]
        body = orjson.dumps({"model": model.version, "scores": scores, "rejects": []})
        return Response(body, media_type="application/json")

    @app.get("/readyz")
    async def ready():
        return {}

    settle()
    uvicorn.run(app, port=options.port, loop="uvloop", http="httptools", access_log=False, log_level="warning")


if __name__ == "__main__":
    main()
