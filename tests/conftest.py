from hypothesis import HealthCheck, settings

# `--hypothesis-profile long` searches further, and with a new seed each time.
settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")
