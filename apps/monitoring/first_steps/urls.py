from django.urls import path

from apps.monitoring.first_steps import views

urlpatterns = [
    path("first-steps/<slug>/test-event", views.send_test_event),
    path("first-steps/<slug>/key", views.make_key),
    path("first-steps/<slug>/dismiss", views.dismiss),
]
