/* Each comparison's ratios, intervals and verdicts. */

const EXTREMES = 12;
const VERDICT_STYLES =
    new Map([['faster', 0], ['slower', 1], ['less-accurate', 3], ['unclear', 4], ['same', 6]]);

const ratioInterval = ({low, high}) => formatInterval(formatRatio, low, high);

function changeTable(unsorted, [base, next] = ['Base', 'New']) {
    const changes = ordered(
        ordered(unsorted, change => change.ratio, -1), change => VERDICTS.indexOf(change.verdict));
    return table(
        [
            {
                title: 'Verdict',
                key: change => change.verdict,
                cell: change => badge(change.verdict)
            },
            ...identityColumns(change => change.row),
            numberColumn(base, change => change.base?.median_s, formatSeconds),
            numberColumn(next, change => change.next?.median_s, formatSeconds),
            numberColumn('Ratio', change => change.ratio, formatRatio),
            {title: 'Interval', kind: 'number', cell: ratioInterval},
            textColumn('Note', change => change.note, 'prose'),
        ],
        changes, 10);
}

function describeChange({change}) {
    return [
        caseName(change.row),
        `${formatSeconds(change.base.median_s)} → ${formatSeconds(change.next.median_s)}`,
        joinedNames(formatRatio(change.ratio), ratioInterval(change)),
        [badge(change.verdict), ' ', change.note],
    ];
}

function verdictSeries(changes, place) {
    return seriesBy(
               changes, change => change.verdict,
               change => (
                   {...place(change), low: change.low, high: change.high, row: change.row, change}))
        .map(series => ({...series, style: VERDICT_STYLES.get(series.label)}));
}

const noChange = comparison => [1 / (1 + comparison.threshold), 1 + comparison.threshold];

/** One very wide interval must not squeeze all the estimates together. */
function ratioValues(series, coordinate) {
    const [low, high] = extent(valuesOf(series, coordinate).concat(1));
    return valuesOf(series, coordinate, true).map(value => clamp(value, low / 1.15, high * 1.15));
}

function caseRatios(comparison, timed) {
    const sorted = ordered(timed, change => change.ratio, -1), cut = sorted.length > 2.5 * EXTREMES;
    const listed = cut ? [...sorted.slice(0, EXTREMES), ...sorted.slice(-EXTREMES)] : sorted;
    const series = verdictSeries(listed, change => ({x: change.ratio, y: listed.indexOf(change)}));
    return chart({
        title: cut ? `The highest and lowest of ${counted(sorted.length, 'ratio')}` : 'Each case',
        x: ratioAxis(ratioValues(series, 'x')),
        y: nameAxis(listed.map(change => caseName(change.row))),
        band: {x: noChange(comparison)},
        guides: [{corners: [[1, -1], [1, listed.length]]}],
        describe: describeChange,
        wide: true,
        series,
    });
}

function meanTiles({means}) {
    const mean = ({plugin, ratio}) => tile(formatRatio(ratio), `${plugin} time, geomean`);
    return means.map(mean);
}

function ratiosByTime(comparison, timed) {
    const series = verdictSeries(timed, change => ({x: change.base.median_s, y: change.ratio}));
    return chart({
        title: 'Each case, by its time in the base',
        wide: true,
        x: timeAxis(valuesOf(series, 'x')),
        y: ratioAxis(ratioValues(series, 'y')),
        band: {y: noChange(comparison)},
        guides: [levelGuide(1)],
        describe: describeChange,
        series,
    });
}

function drawComparison(comparison) {
    const {changes, threshold} = comparison, timed = changes.filter(change => change.ratio > 0);
    const untimed = changes.filter(change => !(change.ratio > 0));
    if (changes.length === 0)
        return note('There is nothing to compare.');
    return [
        note(
            'Below 1 is faster than the base. ',
            `A change within the shaded ${rounded(100 * threshold)}% does not count. `,
            'If nothing changed, the chance that any interval excludes 1 is about 1%.'),
        timed.length > 0 &&
            [
                tiles(meanTiles(comparison)),
                el('div', {class: 'charts'}, caseRatios(comparison, timed),
                   timed.length > EXTREMES && ratiosByTime(comparison, timed)),
            ],
        untimed.length > 0 &&
            folded(`${counted(untimed.length, 'case')} without a ratio`, changeTable(untimed)),
        folded('All cases, worst first', changeTable(changes)),
    ];
}

SECTIONS.push({
    id: 'ratios',
    title: 'Ratios',
    draw({comparisons, latestComparison}) {
        if (comparisons.length === 0)
            return;
        const holder = el('div'), first = Math.max(0, comparisons.indexOf(latestComparison));
        const show = index => fill(holder, drawComparison(comparisons[index]));
        return [
            controls(
                menu('Compare', comparisons.map(each => each.label), show, first) ||
                el('h3', {}, comparisons[0].label)),
            show(first),
        ];
    },
});
