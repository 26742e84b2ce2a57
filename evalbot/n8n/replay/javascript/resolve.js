// The parameters of a node and its sub-nodes, for each item.
function main() {
  return inputItems.slice(0, job.count).map((_, index) => {
    try {
      // A sub-node's expressions always see the first item.
      const nodes = job.parameters.map((parameters, position) => {
        current = position ? 0 : index;
        return resolve(parameters);
      });
      return { nodes };
    } catch (error) {
      return { error: describe(error) };
    }
  });
}
