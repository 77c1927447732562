from argparse import ArgumentParser

from django.core.management import BaseCommand

from notes.models import Note


class Command(BaseCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("number", type=int)

    def handle(self, number: int, **options: object) -> None:
        Note.objects.get(pk=number).delete()
