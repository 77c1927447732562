from argparse import ArgumentParser

from django.core.management import BaseCommand

from notes.models import Note


class Command(BaseCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("text")

    def handle(self, text: str, **options: object) -> str:
        return f"Added note {Note.objects.create(text=text).pk}"
