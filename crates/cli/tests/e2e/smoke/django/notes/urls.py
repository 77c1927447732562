from django.http import HttpRequest, JsonResponse
from django.urls import path

from .models import Note


def notes(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"notes": list(Note.objects.values())})


urlpatterns = [path("notes", notes)]
