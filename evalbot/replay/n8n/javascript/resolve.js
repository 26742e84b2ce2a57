// The parameters of an AI node and its sub-nodes, for each item.
function main() {
  return inputItems.map((_, index) => {
    current = index;
    try {
      return { nodes: resolve(job.parameters) };
    } catch (error) {
      return { error: describe(error) };
    }
  });
}
