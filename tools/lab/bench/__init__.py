"""What pgiotop costs.

    observers   pgiotop, its peers and nothing, each as something that watches for a while
    workloads   what they watch, each timed in short runs
    overhead    runs the two against each other in interleaved rounds
    footprint   pgiotop's own CPU, memory, losses and delays
    keys        how soon the console answers a key
    replays     every command and format on captures
"""
