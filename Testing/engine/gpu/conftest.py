from devices import GPUS

collect_ignore_glob = [] if GPUS else ["test_*.py"]
