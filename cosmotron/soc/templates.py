"""Fills in the files under templates/soc."""

from cosmotron import resources, templating


def soc_files(folder: str, **values: object) -> dict[str, bytes]:
    environment = templating.environment(resources.TEMPLATES / "soc" / folder, {})
    return {
        name.removesuffix(".j2"): environment.get_template(name).render(values).encode()
        for name in environment.list_templates()
    }
