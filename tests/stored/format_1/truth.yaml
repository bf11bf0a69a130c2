extends: bench
simulation: {delay_ticks: 1.25, plant: {spring_n_per_m: 1000}}
