from cosmotron.view.labels import abbreviate, palette


def test_long_names_are_cut_only_as_far_as_they_stay_distinct():
    alike = ["averyveryverylongnamea", "averyveryverylongnameb"]
    labels = abbreviate(["A", "activations_out_sum_depth2", *alike])
    assert list(labels.values()) == ["A", "act_out_sum_dep2", *alike]


def test_no_colour_is_used_twice():
    light, dark = zip(*palette(60), strict=True)
    assert len(set(light)) == len(set(dark)) == 60
