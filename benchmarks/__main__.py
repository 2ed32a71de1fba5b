from benchmarks import advise, budgets, drain, migration, rollout, start_up, survey

for benchmark in (start_up, migration, survey, advise, budgets, drain, rollout):
    benchmark.main()
    print()
