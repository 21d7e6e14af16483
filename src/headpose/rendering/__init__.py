"""The built-in dataset: rendered heads with exact pose labels. Start at `scene.render_person`.

A `person` gets a `look` (skin, hair, clothes, wear) and one of the `poses`. Those are surfaces, which a
`canvas` draws in some `light`. A `backdrop` goes behind, and `photo` turns the light into a picture.

Models are in the head's frame: decimetres, x to the image's right, y up and z out of the face, with the
origin between the ears at eye level. Arrays hold their components first: points are (3, N), quads are
(4, Q) and images are (channels, H, W) in linear light.
"""
