# The programs behind tools/bench/lookup, merge and unseen.
add_executable(cktune_bench_lookup lookup.c synthetic.c)
add_executable(cktune_bench_shards shards.c synthetic.c)
add_executable(cktune_bench_draw draw.c)
add_executable(cktune_bench_duel duel.c)
foreach(name lookup shards draw duel)
  target_link_libraries(cktune_bench_${name} PRIVATE cktune_tuner)
endforeach()
