"""230 made-up orders behind Django REST framework's paginators and a Graphene Relay connection.

Usage: orders.py PORT DATABASE

Under /FIRST/LAST/, the orders become those from FIRST to LAST after the first request of a `run`.
"""

import sys
from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
from django.conf import settings

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[2]}},
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "PAGE_SIZE": 100,
        "UNAUTHENTICATED_USER": None,
    },
    ROOT_URLCONF=__name__,
    SECRET_KEY="for tests",
)
django.setup()

# These read the settings as they are imported.
import graphene
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path
from graphene_django import DjangoConnectionField, DjangoObjectType
from graphene_django.views import GraphQLView
from rest_framework import generics, pagination, serializers


class Order(models.Model):
    number = models.IntegerField(primary_key=True)

    class Meta:
        app_label = "shop"
        ordering = ["number"]


class OrderSerializer(serializers.ModelSerializer):
    class Meta:
        model = Order
        fields = ["number"]


class ByCursor(pagination.CursorPagination):
    ordering = "number"


def orders(paginator):
    return generics.ListAPIView.as_view(
        queryset=Order.objects.all(), serializer_class=OrderSerializer, pagination_class=paginator
    )


def changing(paginator):
    runs = set()

    def view(request, first, last):
        is_first = request.GET["run"] not in runs
        runs.add(request.GET["run"])
        numbers = range(1, 231) if is_first else range(int(first), last + 1)
        Order.objects.all().delete()
        Order.objects.bulk_create(Order(number) for number in numbers)
        return orders(paginator)(request)

    return view


class OrderNode(DjangoObjectType):
    class Meta:
        model = Order
        fields = ["number"]
        interfaces = [graphene.relay.Node]

    fragile = graphene.Int()

    def resolve_fragile(order, info):
        if order.number == 150:
            raise ValueError("order 150 is locked")
        return order.number


class Query(graphene.ObjectType):
    orders = DjangoConnectionField(OrderNode)


urlpatterns = [
    path("by-number", orders(pagination.PageNumberPagination)),
    path("by-offset", orders(pagination.LimitOffsetPagination)),
    path("by-cursor", orders(ByCursor)),
    path("<first>/<int:last>/by-number", changing(pagination.PageNumberPagination)),
    path("<first>/<int:last>/by-offset", changing(pagination.LimitOffsetPagination)),
    path("graphql", GraphQLView.as_view(schema=graphene.Schema(query=Query))),
]


class Quiet(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.bulk_create(Order(number) for number in range(1, 231))
make_server("127.0.0.1", int(sys.argv[1]), get_wsgi_application(), handler_class=Quiet).serve_forever()
