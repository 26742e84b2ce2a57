// Parameters for one item, among helpers that only some nodes have, such as `$response`.
function main() {
  current = job.index;
  for (const [name, value] of Object.entries(job.given)) provide(globalThis, name, () => value);
  return resolve(job.parameters);
}
