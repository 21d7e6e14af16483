import numpy as np
import pytest

from headpose.rendering.mesh import bust
from headpose.rendering.raster import normals, rasterise
from headpose.rendering.surface import ball, sheet


def square(left, top, side, depth):
    """The corners of a square on the screen, anticlockwise."""
    right, bottom = left + side, top + side
    return np.float32([[left, left, right, right], [top, bottom, bottom, top], [depth] * 4])


def draw(*squares):
    quads = np.arange(4 * len(squares)).reshape(-1, 4).T
    return rasterise(np.hstack(squares), quads, np.full((8, 8), np.inf, np.float32))


def test_a_square_covers_the_pixel_centres_inside_it():
    expected = [row * 8 + column for row in (1, 2, 3) for column in (3, 4, 5)]
    assert np.unique(draw(square(2.5, 0.5, 3, 1)).pixels).tolist() == expected


def test_a_square_is_cut_at_the_edges_of_the_image():
    assert np.unique(draw(square(-5, -5, 20, 1)).pixels).tolist() == list(range(64))
    assert draw(square(9, 0, 3, 1)).pixels.size == 0


@pytest.mark.parametrize("order", [1, -1])
def test_near_squares_hide_far_ones_in_any_order(order):
    fragments = draw(*[square(-0.5, -0.5, 8, depth=9), square(1.5, 1.5, 2, depth=1)][::order])
    depth, expected = np.zeros((8, 8)), np.full((8, 8), 9)
    depth.put(fragments.pixels, fragments.depth)
    expected[2:4, 2:4] = 1
    np.testing.assert_allclose(depth, expected, atol=1e-4)


def test_the_back_of_a_square_is_not_drawn():
    assert draw(square(0, 0, 5, 1)[:, ::-1]).pixels.size == 0


def test_interpolating_the_corners_gives_each_pixels_own_position():
    corners = np.float32([[0.2, 1.1, 6.7, 5.9], [0.4, 6.3, 7.2, 1.3], [1, 2, 3, 4]])
    fragments = draw(corners)
    column, row, _ = fragments.interpolate(corners)
    np.testing.assert_allclose([row, column], np.divmod(fragments.pixels, 8), atol=1e-4)


def test_the_normal_at_the_top_of_the_head_points_up():
    mesh = bust()
    assert normals(mesh.points, mesh.quads)[1, mesh.points[1].argmax()] > 0.95


def test_the_normals_of_a_ball_point_outwards_across_its_seam():
    surface = sheet(ball((0, 0, 0), 1), np.ones((3, 2, 2), np.float32))
    away_from_poles = np.abs(surface.points[2]) < 0.99
    outwards = (normals(surface.points, surface.quads, surface.twins) * surface.points).sum(axis=0)
    assert outwards[away_from_poles].min() > 0.99
