// Laying checkpoints out as a tree, newest first, with a lane for each branch that is in progress.

/**
 * For each step: its `lane`; the lanes that `join` it from above; those that `pass` it by; whether
 * it `continues` down to a parent; and whether it `isCurrent`, an ancestor of the head.
 */
export function layOut(steps) {
  const awaited = []; // by lane, the checkpoint that the lane is heading down to
  let ancestor = steps[0]?.checkpoint_id;
  return steps.map((step) => {
    const { checkpoint_id: id, parent_checkpoint_id: parent } = step;
    const lanesWhere = (test) => awaited.flatMap((each, lane) => (test(each) ? [lane] : []));
    const join = lanesWhere((each) => each === id);
    const pass = lanesWhere((each) => each && each !== id);
    const lane = join[0] ?? lanesWhere((each) => !each)[0] ?? awaited.length;
    const isCurrent = id === ancestor;
    // The head's line has lane 0 until it reaches its root.
    const currentLane = ancestor ? 0 : null;
    for (const each of join) awaited[each] = null;
    awaited[lane] = parent;
    if (isCurrent) ancestor = parent;
    return { step, lane, join, pass, continues: Boolean(parent), isCurrent, currentLane };
  });
}
