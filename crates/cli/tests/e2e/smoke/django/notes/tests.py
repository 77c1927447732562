from django.test import TestCase


class NotesTest(TestCase):
    def test_there_are_none_at_first(self) -> None:
        self.assertEqual(self.client.get("/notes").json(), {"notes": []})
