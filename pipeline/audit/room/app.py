"""The room's addresses. All lie under a reader's link, and none takes a path to open."""

from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, RedirectResponse
from pydantic import BaseModel, Field, FiniteFloat

from pipeline.audit import viewer
from pipeline.audit.room import guard
from pipeline.audit.room.exams import Paper
from pipeline.audit.room.library import CaseName
from pipeline.audit.room.pictures import full_size_film, rendered_picture
from pipeline.audit.room.queues import Order
from pipeline.audit.room.refusals import NotFoundError, RefusedError
from pipeline.audit.room.room import Room
from pipeline.audit.room.sitting import Answer
from pipeline.audit.room.verifying import Verifying
from pipeline.common.errors import CxrforgeError
from pipeline.readings.verdict import Decision
from pipeline.tables.schema import Row

PAGE = Path(__file__).with_name("page")
ASSETS = {path.name: path for path in (*PAGE.iterdir(), viewer.SCRIPT, viewer.STYLE)}
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
JPEG = "image/jpeg"
LONGEST_NOTE = 2000
# A trace would hold the readers' links, and the environment could otherwise turn tracing on.
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


class OwnAnswer(BaseModel):
    answer: str | None = None


class Correction(BaseModel):
    # By landmark: where it belongs, or None if it cannot be seen.
    moves: dict[str, tuple[FiniteFloat, FiniteFloat] | None] = {}
    restore: str = ""
    replaces_all: bool = False


class Judgement(BaseModel):
    verdict: Decision
    token: str


class Note(BaseModel):
    note: str = Field(max_length=LONGEST_NOTE)


def _room(request: Request) -> Room:
    room: Room = request.app.state.room
    return room


def _reader(request: Request) -> str:
    return str(request.state.reader)


TheRoom = Annotated[Room, Depends(_room)]
Reader = Annotated[str, Depends(_reader)]


def _verifying(
    room: TheRoom, reader: Reader, task: str, image_id: str, order: Order = "id"
) -> Verifying:
    return room.verifying(reader, CaseName(task, image_id), order)


Case = Annotated[Verifying, Depends(_verifying)]
routes = APIRouter(prefix="/r/{token}")


@routes.get("")
def link_without_its_slash(token: str) -> Response:
    return RedirectResponse(f"{token}/")


@routes.get("/")
def page() -> Response:
    return asset("index.html")


@routes.get("/page/{name}")
def asset(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError("The page has no such part.")
    return Response(ASSETS[name].read_bytes(), media_type=MEDIA_TYPES[ASSETS[name].suffix])


@routes.get("/overview")
def overview(room: TheRoom, reader: Reader) -> Row:
    return room.overview(reader)


@routes.get("/queue")
def queue(room: TheRoom, reader: Reader, order: Order, task: str = "", image_id: str = "") -> Row:
    return room.place(reader, order, CaseName(task, image_id))


@routes.get("/find")
def find(room: TheRoom, reader: Reader, name: Annotated[str, Query(min_length=1)]) -> list[Row]:
    return room.find(reader, name)


@routes.get("/film")
def film(room: TheRoom, reader: Reader, image_id: str) -> Response:
    room.require_visible(reader, CaseName("", image_id))
    library = room.library
    return Response(full_size_film(library.built, library.image(image_id)), media_type=JPEG)


@routes.get("/picture")
def picture(room: TheRoom, reader: Reader, path: str) -> Response:
    release = room.library.release
    if release and path in release.pictures:
        room.require_visible(reader, CaseName("", release.pictures[path]["image_id"]))
    return Response(rendered_picture(release, path), media_type=JPEG)


@routes.get("/case")
def question(case: Case) -> Row:
    return case.question()


@routes.post("/case/key")
def key(case: Case, given: OwnAnswer) -> Row:
    return case.reveal(given.answer)


@routes.post("/case/preview")
def preview(case: Case, given: Correction) -> Row:
    return case.preview(given.moves)


@routes.post("/case/landmarks")
def correct(case: Case, given: Correction) -> Row:
    return case.correct(given.moves, given.restore, given.replaces_all)


@routes.post("/case/verdict")
def judge(case: Case, given: Judgement) -> Row:
    return case.judge(given.verdict, given.token)


@routes.post("/case/note")
def note(case: Case, given: Note) -> None:
    case.write_note(given.note)


@routes.post("/exams")
def start_exam(room: TheRoom, reader: Reader, paper: Paper) -> Row:
    return room.exams.question(reader, room.exams.start(reader, paper))


@routes.get("/exams/{exam}")
def exam_question(room: TheRoom, reader: Reader, exam: int) -> Row:
    return room.exams.question(reader, exam)


@routes.post("/exams/{exam}/answer")
def exam_answer(room: TheRoom, reader: Reader, exam: int, answer: Answer) -> Row:
    return room.exams.question(reader, exam, answer)


@routes.post("/exams/{exam}/end")
def end_exam(room: TheRoom, reader: Reader, exam: int) -> None:
    room.exams.end(reader, exam)


@routes.get("/exams/{exam}/pictures/{name}")
def exam_picture(room: TheRoom, reader: Reader, exam: int, name: str) -> Response:
    return Response(room.exams.picture(reader, exam, name), media_type=JPEG)


def create_app(room: Room, tokens: Mapping[str, str]) -> FastAPI:
    """`tokens` are by reader. Nobody else is served."""
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
    app.state.room = room
    app.include_router(routes)

    @app.middleware("http")
    async def guarded(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        request.state.reader = reader = guard.reader_of(request, tokens)
        response = guard.refusal(request, reader) or await proceed(request)
        response.headers.update(guard.HEADERS)
        return response

    for kind in (CxrforgeError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _in_words)
    return app


def _in_words(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        message = f"{fault['loc'][-1]}: {fault['msg']}."
        return PlainTextResponse(message.encode(errors="replace"), HTTPStatus.BAD_REQUEST)
    if isinstance(error, OSError):
        message = f"The room cannot use its disk: {error}. Tell whoever runs it."
        return PlainTextResponse(message, HTTPStatus.INTERNAL_SERVER_ERROR)
    status = error.status if isinstance(error, RefusedError) else HTTPStatus.BAD_REQUEST
    return PlainTextResponse(str(error), status)
